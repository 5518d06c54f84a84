"""Replica-exchange Wang-Landau sampling, which estimates the density of states g(E).

Walkers go by weights 1 / g, and raise ln g wherever they stand until all energies are visited alike (Wang and Landau,
2001). What they add falls as 1/t in the end (Belardinelli and Pereyra, 2007). The energies are divided among
overlapping windows, whose walkers swap (Vogel, Li, Wuest and Landau, 2013). The moves between bins give a second
estimate of g (Wang and Swendsen, 2002).

Begin with `sampler.py`. `family.py` says what a model must bring.
"""
