"""Measuring one part of a loop, a critic or a judge, on examples whose truth is known."""
