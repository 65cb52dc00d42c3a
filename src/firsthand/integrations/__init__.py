"""The systems that Firsthand knows. Each registers as a third party's would."""
