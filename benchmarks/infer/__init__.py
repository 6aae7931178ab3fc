"""How well rules are inferred, on pages whose right rows are known."""
