"""HyperPol: polarization computed from the normals of ordinary pictures."""
