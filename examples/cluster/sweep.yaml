# A first job for a new cluster. It needs no key and calls no model.
service: [builtin/oracle, builtin/keyword]
scenarios: [telecom_package]
