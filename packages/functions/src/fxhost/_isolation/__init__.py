"""What a host borrows of the test process, and how it is put back."""
