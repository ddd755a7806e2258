"""What the assignments share. Students get the modules that their assignment imports."""
