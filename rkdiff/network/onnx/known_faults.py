def known_causes(*a):
    return []
