# Moves any stack to ports 80 and 443, with certificates for PADLOCK_DOMAIN:
#   docker compose --env-file .env -f docker-compose.yml -f deploy/https.yml up
services:
  edge:
    environment:
      PADLOCK_DOMAIN: ${PADLOCK_DOMAIN:?set it to the name that points at this host, or add --env-file .env if it is set there}
      PADLOCK_PORT: "443"
      # With no name of its own, the sample's site stays on a port that is not published.
      PADLOCK_SITE_ADDRESS: ${PADLOCK_SITE_DOMAIN:-:8081}
    ports: !override
      - "${PADLOCK_HTTP_PORT:-80}:80"
      - "${PADLOCK_HTTPS_PORT:-443}:443"
      - "${PADLOCK_HTTPS_PORT:-443}:443/udp"
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 80
