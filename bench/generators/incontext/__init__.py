"""Generators built on in-context predictors. Their classes import no model until they fit."""
