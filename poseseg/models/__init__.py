"""One folder per paper: its network, its presets and its public class."""
