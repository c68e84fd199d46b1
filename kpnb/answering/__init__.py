"""What every method shares: taking documents in, and handing answers out."""
