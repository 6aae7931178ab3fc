"""This package exports tables to OpenSearch or Elasticsearch, and searches them there."""
