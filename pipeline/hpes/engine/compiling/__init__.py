"""Lowers Nengo's operators to kernel calls, optimises them, and lays them out in memory."""
