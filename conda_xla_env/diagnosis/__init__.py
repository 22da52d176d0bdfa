"""From an observation to its cause: the results of checks, known messages in a log, and the
package at fault. The doctor and `explain` both use it."""
