"""What ties Firsthand to Temporal: the plugin, the converter, client calls and stored state."""
