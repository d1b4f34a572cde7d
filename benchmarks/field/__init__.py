"""The field benchmark: is the verdict right on real data, in both directions?"""
