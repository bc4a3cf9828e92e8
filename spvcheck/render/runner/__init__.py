"""The parts of run.py, which runs a wrong result on a machine without spvcheck. Its text is copied from here.

So a part imports only other parts, Python 3.9's library, and the package that drives its device.
"""
