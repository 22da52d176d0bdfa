"""What the shims run with `python -I -S`. Python compiles it anew each time, so keep it short.

It is installed twice: inside the package, and as <prefix>/share/conda-xla-env/launch.py, a path
that has no Python version in it and so stays valid when Python is upgraded.
"""

import sys

root, folder, _ = __file__.rsplit("/", 2)
if folder != "conda_xla_env":
    version = "{}.{}{}".format(*sys.version_info[:2], "t" if "t" in sys.abiflags else "")
    root = f"{root[: -len('/share')]}/lib/python{version}/site-packages"
sys.path.append(root)
try:
    try:
        from conda_xla_env.activation.hook import main
    except ImportError:  # an editable install is found through its .pth file
        import site

        sys.stdout = sys.stderr
        site.addsitedir(root)
        from conda_xla_env.activation.hook import main
except Exception as error:
    print(f"conda-xla: cannot load from {root} ({error}); reinstall conda-xla-env", file=sys.stderr)
else:
    main(sys.argv[1:])
