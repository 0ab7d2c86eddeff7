"""The look of figures, the marks and axes that they share, and saving them."""
