"""Running the modules that iree-compile makes."""
