"""What each model brings to the one trainer: its network, losses, optimisers and way of saving."""
