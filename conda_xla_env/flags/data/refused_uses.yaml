# Calls that a package once accepted and now refuses, although every name in them still exists. JAX's rows come
# from the breaking changes in its changelog. A change whose error a plain mistake gives too is left out, and an
# error that states its own release needs no row.
#
#   package   jax by default
#   title     reads well in "the code uses TITLE"
#   example   statements that show it. `x` is jnp.ones(2), and there are two devices.
#   since     the first release that refuses the example. For jax, the example has run on it and on the release before.
#   messages  as in issues.yaml, but a message may run over the first lines of the exception
#   unless    with these words in the exception, every release refuses the call
#   instead   how to change the code
- title: a jnp.nonzero or a one-argument jnp.where of a scalar
  example: jnp.nonzero(x[0])
  since: 0.4.27
  messages: [Calling nonzero on 0d arrays is not allowed]
  instead: Pass the scalar through jnp.atleast_1d first
- title: static arguments that the jitted function does not have
  example: jax.jit(lambda y:y, static_argnames="z")
  since: 0.4.27
  messages: ["Jitted function has invalid argnames", "Jitted function has *_argnums=*but only accepts"]
  instead: Take them out of static_argnums or static_argnames
- title: the argument `kind` of jnp.sort and jnp.argsort
  example: jnp.sort(x, kind="stable")
  since: 0.4.28
  messages: ["'kind' argument to *sort is not supported"]
  instead: Write stable=True
- title: an array's method device()
  example: x.device()
  since: 0.4.27
  messages: ["'jaxlib.*Device' object is not callable", "ArrayImpl' object has no attribute 'device'"]
  instead: Use the method devices(), which gives a set
- title: None as a prefix of another pytree
  example: jax.tree_util.tree_map(lambda a, b:a, None, 1)
  since: 0.4.34
  messages: ["ValueError: Expected None, got", "the prefix pytree tree_map *has a subtree of type <class 'NoneType'>"]
  instead: "Give tree_map the argument is_leaf=lambda x: x is None, and let the function handle None"
- title: the functions of jax.experimental.host_callback
  example: from jax.experimental import host_callback; host_callback.call(lambda y:y, x, result_shape=x)
  since: 0.4.35
  messages: ["host_callback has been deprecated since * no longer supported"]
  instead: Use jax.pure_callback, jax.experimental.io_callback or jax.debug.callback
- title: the hash of a tracer
  example: jax.jit(lambda y:hash(y) * 0)(x)
  since: 0.4.36
  messages: ["unhashable type: '*Tracer'"]
  unless: Non-hashable static argument
  instead: Keep traced values out of sets, keys of dictionaries and cached functions
- title: the conversion of a typed random key to a NumPy array
  example: np.asarray(jax.random.key(0))
  since: 0.4.36
  messages: [JAX array with PRNGKey dtype cannot be converted to a NumPy array]
  instead: Convert jax.random.key_data(key), or make the key with jax.random.PRNGKey
- title: jnp.linalg.solve with a batch of vectors
  example: jnp.linalg.solve(jnp.stack([jnp.eye(2)] * 3), jnp.ones((3, 2)))
  since: 0.5.0
  messages: [would have been treated as a batched 1-dimensional solve]
  instead: Write solve(a, b[..., None])[..., 0]
- title: None as an element of an array
  example: jnp.array([1.0, None])
  since: 0.6.0
  messages: [None is not a valid value for jnp.array]
  instead: Pass jnp.nan, which the older releases silently put there
- title: a pure_callback under vmap with no vmap_method
  example: jax.vmap(lambda y:jax.pure_callback(lambda z:z, y, y))(x)
  since: 0.6.0
  messages: [vmap is only supported for the * primitive when vmap_method is one of, The 'vectorized' argument of * was removed]
  instead: Pass vmap_method="sequential", or "legacy_vectorized" in place of vectorized=True
- title: a loop or a branch under shard_map whose values vary over different axes
  example: >-
    spread = getattr(jax, "shard_map", None) or __import__("jax.experimental.shard_map").experimental.shard_map.shard_map;
    d = jax.sharding.PartitionSpec("d");
    spread(lambda y:jax.lax.scan(lambda c, z:(c + z, c), 0.0, y)[1], mesh=jax.sharding.Mesh(jax.devices(), "d"), in_specs=d, out_specs=d)(x)
  since: 0.6.0
  messages: [so the varying manual axes do not match, so the manual axis types do not match]
  instead: Mark the value as the error says, or give shard_map check_vma=False, which its older form calls check_rep
- title: the module jaxlib.xla_extension
  example: import jaxlib.xla_extension
  since: 0.6.1
  messages: ["No module named 'jaxlib.xla_extension'", "module 'jaxlib' has no attribute 'xla_extension'"]
  instead: Use the public names, such as jax.Array, jax.Device and jax.errors.JaxRuntimeError
- title: the options of jax.jit by position
  example: jax.jit(abs, None)
  since: 0.7.0
  messages: ["TypeError: jit() takes * positional argument"]
  instead: Pass each option by its keyword
- title: from_dlpack of a DLPack capsule
  example: import jax.dlpack; jax.dlpack.from_dlpack(np.ones(2).__dlpack__())
  since: 0.7.2
  messages: [The array passed to from_dlpack must have __dlpack__]
  instead: Pass the tensor itself, with no to_dlpack
- title: an object with __jax_array__ as an argument of a transformed function
  example: jax.jit(lambda y:y)(type("Boxed", (), {"__jax_array__":lambda self:x})())
  since: 0.8.0
  messages: [Triggering __jax_array__() during abstractification is no longer supported]
  instead: Pass the object through jnp.asarray first
- title: a mask that is not boolean in a reduction
  example: jnp.sum(x, where=x)
  since: 0.8.0
  messages: [where must be None or a boolean array]
  instead: Convert the mask with astype(bool)
- title: a pmap of an array that lies on other devices, or is sharded in another way
  example: jax.pmap(lambda y:y)(jax.device_put(x, jax.devices()[0]))
  since: 0.8.0
  messages:
    - Received incompatible devices for jitted computation. Got argument * of WrappedFun.call_wrapped
    - "Got jit sharding: NamedSharding(mesh=Mesh('<axis"
    - "Got jit sharding: NamedSharding(mesh=Mesh('_internal_pmap_axis_name'"
  instead: Pass a NumPy array, or shard the first axis over the devices with jax.device_put
- title: the automatic axes that jax.make_mesh gave by default
  example: y = jax.device_put(x, jax.NamedSharding(jax.make_mesh((2,), ("d",)), jax.sharding.PartitionSpec("d"))); y @ y
  since: 0.9.0
  messages: ["ShardingTypeError: ", can only refer to Auto axes of the mesh]
  instead: Unless you want explicit sharding, give jax.make_mesh one jax.sharding.AxisType.Auto for each axis as axis_types
- title: a list in place of an array in jnp.hstack, jnp.atleast_1d and their relatives
  example: jnp.hstack([[1], [2]])
  since: 0.10.0
  messages:
    - "TypeError: atleast_*d requires ndarray or scalar arguments"
    - "TypeError: hstack requires ndarray or scalar arguments"
    - "TypeError: vstack requires ndarray or scalar arguments"
    - "TypeError: dstack requires ndarray or scalar arguments"
    - "TypeError: column_stack requires ndarray or scalar arguments"
  instead: Pass each list through jnp.asarray first
- package: numpy
  title: the conversion of an integer that its type cannot hold
  example: np.uint32(-1)
  since: "2.0"
  messages: ["OverflowError: Python integer * out of bounds for"]
  instead: Write np.array(value).astype(dtype), which wraps around as before
- package: numpy
  title: copy=False in the sense of "copy only if needed"
  example: np.array([1], copy=False)
  since: "2.0"
  messages: [Unable to avoid copy while creating an array as requested]
  instead: Use np.asarray
- package: flax
  title: the FrozenDict that init and apply returned
  example: import flax.linen as nn; nn.Dense(1).init(jax.random.PRNGKey(0), x).unfreeze()
  since: 0.7.1
  messages:
    - "'dict' object has no attribute 'unfreeze'"
    - "Custom node type mismatch: expected type: <class 'flax.core.frozen_dict.FrozenDict'>, value: {"
  instead: Pass the result through flax.core.freeze, or use plain dictionaries everywhere
- package: flax
  title: a variable with a sharding annotation and no mesh
  example: >-
    from flax import nnx;
    nnx.Linear(2, 2, kernel_init=nnx.with_partitioning(nnx.initializers.zeros, ("a", "b")), rngs=nnx.Rngs(0))
  since: 0.12.0
  messages: [An auto mesh context or metadata is required]
  instead: Make the model under jax.set_mesh, or first call flax.config.update("flax_always_shard_variable", False)
- package: orbax-checkpoint
  title: the plain tree that a checkpointer's metadata() returned
  example: >-
    import orbax.checkpoint as ocp; saver = ocp.PyTreeCheckpointer(); saver.save(f"{os.getcwd()}/saved", {"x": x});
    dict(saver.metadata(f"{os.getcwd()}/saved"))
  since: 0.11.22
  messages: ["'StepMetadata' object "]
  instead: Read metadata(path).item_metadata.tree
