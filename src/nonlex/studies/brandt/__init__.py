"""Brandt et al. (2017): confirmations, with support vector machines."""
