"""Stored trials → pandas → statistics → seaborn. Nothing here simulates."""
