"""The search for a failing call of a function that the front end rejects. It can refute, and never proves."""
