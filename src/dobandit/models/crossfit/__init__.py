"""Learners that never predict a row from itself, and the weights that they give."""
