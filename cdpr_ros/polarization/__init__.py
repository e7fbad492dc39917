"""Raw mosaics to Stokes images."""
