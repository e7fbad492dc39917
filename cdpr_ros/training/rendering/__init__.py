"""Random table-top scenes, path traced with polarization and written as frame folders."""
