"""Random small jobs, held against exact answers. Only the public API of hpctherm is used."""
