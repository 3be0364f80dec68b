"""What rows say about actions. Every model keeps the protocol in `model.py`."""
