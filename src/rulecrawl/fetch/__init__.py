"""From a mission to a response: credentials, redirects, the address guard and the transports."""
