"""The generators, grouped by problem domain. `registry` names them and assigns their sets."""
