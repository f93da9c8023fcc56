"""What is computed: graphs of ops, their names, their seeded data and their CPU reference."""
