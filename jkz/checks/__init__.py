"""Running the tests of a change, and what they prove."""
