"""Linear mixed models: y = Xβ + Zb + e, where b ~ N(0, σ²G) and e ~ N(0, σ²I), after weighting.

V = I + ZGZ' and G = ΛΛ'. A *grouping* is one factor of groups, with N levels of q effects each.
W is the orthonormal basis of X, r wide, and then the least-squares residual, of length 1.
"""
