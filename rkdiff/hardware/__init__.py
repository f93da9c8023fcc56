"""What is known of the hardware: chips, number types, register schemas and command words."""
