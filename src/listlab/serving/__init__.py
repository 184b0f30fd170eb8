"""The parts of a recommendation request, which `listlab.recommend` puts together."""
