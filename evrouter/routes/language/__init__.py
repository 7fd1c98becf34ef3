"""The statements that routes and transforms are made of: parsing and running them."""
