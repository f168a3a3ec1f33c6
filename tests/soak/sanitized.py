"""A pytest plugin that builds the stand-ins with AddressSanitizer."""

from tests.standins import building

building._FLAGS += ["-fsanitize=address", "-fno-omit-frame-pointer"]
