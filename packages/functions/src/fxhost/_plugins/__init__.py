"""How the function host plugs into pytest and into the test platform."""
