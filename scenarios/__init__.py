"""The bundled scenarios, one TOML file each."""
