# Any machine that no other profile recognises.
backend: numpy
