"""What runs while the body of a jitted function is traced."""
