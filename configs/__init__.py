"""The experiments that ship with jaxfd, one file each."""
