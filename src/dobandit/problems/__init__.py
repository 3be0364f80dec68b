"""What is rewarded, what can be set, and which interventions are worth trying."""
