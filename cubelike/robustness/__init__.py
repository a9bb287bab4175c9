"""Mocks, coverage and diagnostics: does a result survive its assumptions?"""
