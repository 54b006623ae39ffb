# toolq's settings on each machine of the cluster. The three files lie beside
# this one, in TOOLQ_HOME, and the certificate decides the role.
version: 1

nats:
  url: tls://nats1.example.org:4222,tls://nats2.example.org:4222,tls://nats3.example.org:4222
  ca: ca.pem
  cert: cert.pem
  key: key.pem
  replicas: 3
