"""What this client has signed and sent, and the receipts that came back."""
