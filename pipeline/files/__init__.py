"""Reads users' files as they really save them, or stops and names the option that settles a doubt.

`dataset.read_dataset` takes four steps:
- open: `tables` (with `layout` and `vectors`) and `arrays` (with `hdf5` and `annotated`);
- select: `column_roles` and `array_roles` (with `array_file`);
- join: `ids`;
- validate: `consistency`, `values` and `labels`.
"""
