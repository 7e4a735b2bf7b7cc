from quantsat.solver.profile.file import Profile, save


def measure_profile(target, output, progress):
    save(Profile(target=target.name, latency=target.latency), output)
