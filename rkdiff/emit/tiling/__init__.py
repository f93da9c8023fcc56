"""Cuts a convolution into the pieces that fit the convolution buffer, on one core or on several."""
