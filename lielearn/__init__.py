"""Unmix live multichannel signals by learning on Lie groups."""

# A program pays only for the part that it uses.
lazy from lielearn.estimators import OnlineICA, SubspaceTracker
lazy from lielearn.optimize import minimize
lazy from lielearn.rooms import Separator

__all__ = ["OnlineICA", "Separator", "SubspaceTracker", "minimize"]
