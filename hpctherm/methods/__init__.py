"""The methods. They give slots their weights, and know nothing of what the slots hold."""
