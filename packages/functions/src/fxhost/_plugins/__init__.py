"""How the function host plugs into pytest, ward and the test platform."""
