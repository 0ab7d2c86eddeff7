"""Stored trials → pandas → statistics → seaborn. Nothing here simulates."""

lazy from hpes_analysis.report import plot, write_report

__all__ = ["plot", "write_report"]
