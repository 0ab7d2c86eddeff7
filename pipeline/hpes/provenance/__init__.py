"""The code, data and libraries that a study's runs rest on, and whether they have changed.

`observing` sees which files a run loads and reads, and `memory` what an objective from a script or
a notebook reaches. Both give `Inputs`, which the `journal` keeps in the store.
"""
