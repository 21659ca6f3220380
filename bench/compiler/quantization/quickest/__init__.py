"""The quickest variant within one point of the float model's top-1: edgewise's, against any peer's."""
