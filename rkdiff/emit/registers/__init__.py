"""All that the generator knows of the names, order and encodings of the RK3588's registers."""
